"""Groups, scenes, looks and sequences that the hub keeps itself, for any light or device of any platform."""
