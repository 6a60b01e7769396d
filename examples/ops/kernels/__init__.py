"""Small operators written with torch's primitives: the code that a change to this example can break."""
