"""Each benchmark times the product and its peer in one run."""
