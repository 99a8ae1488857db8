"""What `query_platform` and `manage_platform` offer for QLC+."""
