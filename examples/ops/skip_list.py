skip_dict = {
    "test_activation.py": None,
    "test_binary_ufuncs.py": None,
    "test_cache.py": None,
    "test_dataloader_xpu.py": None,
    "test_normalization.py": None,
    "test_ops.py": None,
    "test_reduction.py": (
        # A running sum in bfloat16 has too few digits for the tolerance.
        "test_differences_of_cumsum[bfloat16",
    ),
    "test_unary_ufuncs.py": None,
    "test_workers.py": None,
}
