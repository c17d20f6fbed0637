# @package trainer
# CSV and TensorBoard logs are always written.
logger: null
