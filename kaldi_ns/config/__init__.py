"""How options are declared, and read from config files."""
