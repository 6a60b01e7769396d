"""The backend's own tests."""

from kernels import run


def test_relu():
    assert run("relu", [-2, 0, 2]) == [0, 0, 2]


def test_square():
    assert run("square", [-2, 0, 3]) == [4, 0, 9]
