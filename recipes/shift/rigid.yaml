rigid: {compliant: false}
