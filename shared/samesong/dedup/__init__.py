"""Links every track to its matches, and groups them into recordings and works."""
