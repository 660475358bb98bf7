"""Ground, large planes, supports and walls."""
