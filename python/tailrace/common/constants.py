"""The bounds of a timestamp, and the tag of the main output."""

MAX_LONG_VALUE = (1 << 63) - 1
MIN_LONG_VALUE = -(1 << 63)
DEFAULT_OUTPUT_TAG = ""
