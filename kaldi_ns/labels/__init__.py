"""The multi-label recogniser, which finds which sounds overlap when."""
