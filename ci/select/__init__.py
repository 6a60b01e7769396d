"""Which tests a change can reach: from changed C++ to operators, and from operators to the tests that call them."""
