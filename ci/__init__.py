"""xpu-ci: run PyTorch's tests on your own accelerators, and learn which failures a change caused."""

__version__ = "0.1.0"
