"""Stands in for a test file of upstream PyTorch, whose classes a backend imports."""


class ActivationTests:
    def test_relu_keeps_positive_values(self):
        assert self.run("relu", [0.5, 3]) == [0.5, 3]
