"""What every target is given: a program, and the geometry of the arrays that it is to run on."""
