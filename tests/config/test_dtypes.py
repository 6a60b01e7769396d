import pytest

from ci.config.dtypes import dtype_of


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("test_add_xpu_float16", "float16"),
        ("test_add_xpu_bfloat16", "bfloat16"),
        ("test_add_cuda_uint8", "uint8"),
        ("test_add_xpu_float8_e4m3fnuz", "float8_e4m3fnuz"),
        ("test_cast_xpu_float64_int32", "float64"),
        ("test_compare_cpu_bfloat16_xpu_float32", "float32"),
        ("test_compare_cpu_bfloat16_xpu", None),
        ("test_foo_bfloat16_xpu", None),
        ("test_float16", None),
        ("test_add[torch.float16-xpu]", "float16"),
        ("test_add[a::b-int64-bool]", "int64"),
        ("test_add[x_dtype0-xpu]", None),
        ("test_add[point16]", None),
    ],
)
def test_the_dtype_is_a_whole_token_in_its_place(name, dtype):
    assert dtype_of(f"xpu_float32/test_cpu_int8.py::Test_cpu_bool::{name}") == dtype
