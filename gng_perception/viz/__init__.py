"""All drawing: colours, pictures and plots."""
