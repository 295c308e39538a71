"""What is particular to each kind of data, behind one interface."""
