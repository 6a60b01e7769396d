"""From a change to C++ to its operators."""

# ruff: noqa: E501

import random
import shutil
import subprocess

import pytest

from ci.git.tree import Tree
from ci.select.native import trace

LOOPS = """\
#pragma once
namespace at::native::xpu {
template <typename F, int N = (1 > 0)>
requires(!std::is_void_v<F>) C10_HOST_DEVICE inline void launch(Iter& iter, const F& f) { iter.run(f, 256); }
template <typename T> T square(T x) { return x * x; }
constexpr int kWidth = 4;
}
"""
KERNELS = """\
#include <ATen/native/xpu/Loops.h>
namespace at::native::xpu {
// Named unlike its operator.
template <typename T> struct Magnitude { T operator()(T x) const { return x < 0 ? -x : x; } };
struct Wave final { float operator()(float x) const { return sycl::sin(square(x)) + 0.5f; } };
static int helper() { return kWidth + 10; }
void abs_kernel(Iter& iter) {
  AT_DISPATCH_ALL_TYPES(iter.dtype(), "abs_xpu", [&]() { launch(iter, Magnitude<scalar_t>()); });
}
void sin_kernel(Iter& iter) { launch(iter, Wave()); }
void all_kernel(Iter& iter) { iter.reduce(helper()); }
Tensor& range_kernel(Tensor& out) { return out.fill(20); }
void pool_kernel(const Tensor& self) { self.pool(30); }
}
"""
REGISTER = """\
#include "Kernels.h"
namespace at { namespace native {
static int helper() { return 40; }
REGISTER_XPU_DISPATCH(abs_stub, &xpu::abs_kernel);
REGISTER_XPU_DISPATCH(sin_stub, &xpu::sin_kernel)
REGISTER_XPU_DISPATCH(and_stub, &xpu::all_kernel);
Tensor& arange_xpu_out(Tensor& out) { return xpu::range_kernel(out); };
TORCH_IMPL_FUNC(avg_pool2d_out_xpu)
(const Tensor& self) { xpu::pool_kernel(self); }
static Tensor boxes(const Tensor& x) { return at::abs(x).sin() + helper(); }
static Tensor other(const Tensor& x) { return x + 50 and x; }
#define FOREACH(NAME, VALUE) \\
  void foreach_tensor_##NAME##_xpu_(TensorList all) { each(all, VALUE, 60); }
FOREACH(cos, 70)
FOREACH(exp, 80);
TORCH_LIBRARY_IMPL(vision, XPU, m) {
  m.impl(TORCH_SELECTIVE_NAME("vision::nms"), TORCH_FN(boxes));
  m.impl("roi.out", other);
}
TORCH_LIBRARY_IMPL(aten, XPU, m) {
  std::vector<std::string> names = {"geqrf", "linalg_qr.out", "ormqr"};
  for (auto& name : names) { m.impl(name.c_str(), on_cpu(90)); }
}
}}
"""
FILES = {
    "src/ATen/native/xpu/Loops.h": LOOPS,
    "src/ATen/native/xpu/Kernels.h": "namespace at::native::xpu { TORCH_XPU_API void abs_kernel(Iter& iter); }",
    "src/ATen/native/xpu/Kernels.cpp": KERNELS,
    "src/ATen/native/xpu/Register.cpp": REGISTER,
}


def tree(files):
    data = {path: text if isinstance(text, bytes | None) else text.encode() for path, text in files.items()}
    return Tree(frozenset(data), data.get)


def traced(before, after, upstream=()):
    changed = {path for path in {*before, *after} if before.get(path, 0) != after.get(path, 0)}
    assert changed
    return trace(changed, tree(before), tree(after), list(upstream), ())


def edited(old, new, files=FILES):
    return traced(files, {path: text.replace(old, new) for path, text in files.items()})


def names(found):
    assert not found.untraced
    return {operator.removeprefix("aten::") for operator in found.chains}


@pytest.mark.parametrize(
    ("old", "new", "operators"),
    [
        ("-x : x", "-x : +x", {"abs"}),
        ("x * x", "x * x * 1", {"sin"}),
        ("256", "512", {"abs", "sin"}),
        ("kWidth = 4", "kWidth = 8", {"all", "__and__"}),
        ("+ 10", "+ 11", {"all", "__and__"}),
        ("(20)", "(21)", {"arange"}),
        ("(30)", "(31)", {"avg_pool2d"}),
        ("return 40", "return 41", {"vision::nms"}),
        ("+ 50", "+ 51", {"vision::roi"}),
        ("VALUE, 60", "VALUE, 61", {"_foreach_cos", "_foreach_exp"}),
        ("cos, 70", "cos, 71", {"_foreach_cos"}),
        ("FOREACH(exp, 80);", "", {"_foreach_exp"}),
        ('"linalg_qr.out", ', "", {"linalg_qr"}),
        (', "ormqr"', "", {"ormqr"}),
        ("on_cpu(90)", "on_cpu(91)", {"geqrf", "linalg_qr", "ormqr"}),
        ('  m.impl("roi.out", other);', "", {"vision::roi"}),
        ("REGISTER_XPU_DISPATCH(abs_stub, &xpu::abs_kernel);", "", {"abs"}),
        ("template <typename T> T square(T x) { return x * x; }", "", {"sin"}),
        ("TORCH_XPU_API void", "void", {"abs"}),
        ("// Named unlike its operator.", "/* }{ */\n\n", set()),
    ],
)
def test_an_edit_reaches_just_the_operators_that_use_it(old, new, operators):
    assert names(edited(old, new)) == operators


def test_a_chain_leads_from_the_changed_function_to_the_registered_one():
    chain = ("src/ATen/native/xpu/Loops.h", "square", "Wave", "sin_kernel", "sin_stub")
    assert edited("x * x", "x + x").chains == {"aten::sin": chain}


@pytest.mark.parametrize("backend", ["CUDA", "PRIVATEUSE1", "ACME"])
def test_any_backend_is_followed(backend):
    files = {path: text.replace("XPU", backend).replace("xpu", backend.lower()) for path, text in FILES.items()}
    files = {path.replace("xpu", backend.lower()): text for path, text in files.items()}
    files["own.h"] = f"#define REGISTER_{backend}_DISPATCH(name, fn) static Registrar name##_r(name, fn);"
    files = {path: text.replace('#include "Kernels.h"', "#include <own.h>") for path, text in files.items()}
    assert names(edited("x * x", "x + x", files)) == {"sin"}
    assert names(edited("(20)", "(21)", files)) == {"arange"}


@pytest.mark.parametrize(
    ("source", "operators"),
    [
        ("Tensor XPUNativeFunctions::tril(Tensor x) { return x + 1; }", {"tril"}),
        ("void XPUNativeFunctions::tril() { go(1); } void XPUNativeFunctions::triu() {} void XPUNativeFunctions::eye() { tril(); }", {"tril", "eye"}),
        ("namespace d { void f(); void g(); } void d::f() { go(1); } namespace at::native { void tril_xpu() { d::f(); } void triu_xpu() { d::g(); } }", {"tril"}),
        ("namespace at::native { Tensor tril_xpu(Tensor x) {\n#if A\nif (a) {\n#else\nif (1) {\n#endif\n} } }", {"tril"}),
        ("#if V > 1\nnamespace at::native { void tril_xpu() {} }\n#endif\n", {"tril"}),
        ('namespace at::native { void tril_xpu() { jit(R"x(\n#if }\n1)x"); } }', {"tril"}),
        ("struct A { int f(); }; int A::f() { return 1; } namespace at::native { void tril_xpu() { A().f(); } }", {"tril"}),
        ("enum class M { kA = 1 }; namespace at::native { void tril_xpu() { use(M::kA); } void triu_xpu() {} }", {"tril"}),
        ("namespace d { static int f() { return 1; } } namespace e = d; namespace at::native { void tril_xpu() { e::f(); } void triu_xpu() { std::f(); x.f(); } }", {"tril"}),
        ("struct P {}; inline P operator+(P a, P b) { return go(1); } namespace at::native { void tril_xpu() { P() + P(); } void triu_xpu() {} }", {"tril"}),
        ("static void f_int() { go(1); }\n#define CALL(T) f_##T();\nnamespace at::native { void tril_xpu() { AT_FORALL(CALL) } void triu_xpu() {} }", {"tril"}),
        ("namespace at::native { void tril_xpu() { go(1); } void triu_xpu() { at::xpu::tril(x); } void eye_xpu() { at::tril(x); sycl::native::tril(x); } }", {"tril", "triu"}),
        ("namespace at::native { int low() { return 1; } void tril_xpu() { low(); } void triu_xpu(const optional<A>& low) { std::low(low); } void eye_xpu(A low) { native::low(low); } }", {"tril", "eye"}),
        ("namespace at::native { inline namespace v { void f() { go(1); } void eye_xpu() { f(); } } void tril_xpu() { v::f(); } void triu_xpu() {} }", {"tril", "eye"}),
        ("template <> struct std::hash<A> { int x = 1; }; namespace at::native { void tril_xpu() {} }", {"tril"}),
        ("#define UPSTREAM_FLAG 1\nnamespace at::native { void tril_xpu() {} }", {"tril"}),
        ("#pragma STDC FP_CONTRACT 1\nnamespace at::native { void tril_xpu() {} }", {"tril"}),
        ("#include <v1.h>\nnamespace at::native { void tril_xpu() {} }", {"tril"}),
        ("using namespace v1; namespace at::native { void tril_xpu() {} }", {"tril"}),
    ],
)  # fmt: skip
def test_what_is_used_without_a_plain_call_is_followed(source, operators):
    assert names(edited("1", "2", {"a.cpp": source})) == operators


@pytest.mark.parametrize(
    ("stub", "operator"), [("flatten_indices_stub", "tril"), ("dequantize_tensor_per_tensor_affine_stub", "dequantize")]
)
def test_a_stub_is_reached_through_upstreams_helpers_and_methods(stub, operator):
    source = (
        f"static void f() {{ go(1); }} REGISTER_XPU_DISPATCH({stub}, &f); void tril_xpu() {{ flatten_indices(x); }}"
    )
    assert operator in names(edited("1", "2", {"a.cpp": f"namespace at::native {{ {source} }}"}))


def test_a_header_that_calls_its_includers_code_leads_only_to_that_includer():
    files = {
        "run.h": "template <class T> void run(T x) { hook(x, SIZE); }",
        "a.cpp": '#define SIZE 5\n#include "run.h"\nstatic void hook(A) { go(6); } namespace at::native { void tril_xpu() { run(A()); } }',
        "b.cpp": '#define SIZE 7\n#include "run.h"\nstatic void hook(B) {} namespace at::native { void triu_xpu() { run(B()); } }',
    }  # fmt: skip
    assert names(edited("6", "8", files)) == names(edited("5", "8", files)) == {"tril"}


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("static void f() { go(1); } ACME_REGISTER(f);", "the macro ACME_REGISTER, which is not known"),
        ("static void f() { go(1); } ACME_REGISTER(f)\nnamespace at::native { void tril_xpu() {} }", "ACME_REGISTER"),
        ("ACME_KERNEL(f) { go(1); }", "ACME_KERNEL"),
        ("void f() { go(1);", "does not parse"),
        ("} void f() { go(1); }", "does not parse"),
        ("#endif\nvoid f() { go(1); }", "does not parse"),
        ("int int ( 1 ) x y ;", "does not parse"),
        ("#include HEADER(1)\n", "a macro names a file"),
        ("void called_by_upstream() { go(1); }", "has no caller here"),
        ("void g(); void f() { g(1); } void g() { f(); }", "has no caller here"),
        ("static void f() { go(1); } REGISTER_XPU_DISPATCH(brand_new_stub, &f);", "no known operator"),
        ("struct Hooks : at::Hooks { int f() override { return 1; } };", "overrides"),
        ("static void f() { go(1); } TORCH_LIBRARY_IMPL(_, XPU, m) { m.fallback(f); }", "any operator"),
        ("".join(f"#define M{n + 2} M{n + 3} M{n + 3}\n" for n in range(40)).replace("1", "x").replace("2", "y") + "int a = My + 1;", "tokens"),
        ("#define F(x) x\nint a = " + "F(" * 500 + "1" + ")" * 500 + ";", "nest"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_what_cannot_be_followed_reaches_everything_and_says_why(source, why):
    assert why in edited("1", "2", {"a.cpp": source}).untraced[0]


def test_a_file_that_does_not_parse_matters_only_if_it_uses_the_change():
    files = {**FILES, "broken.cpp": "void f() { xpu::range_kernel(x);"}
    assert "does not parse" in edited("(20)", "(21)", files).untraced[0]
    assert names(edited("(30)", "(31)", files)) == {"avg_pool2d"}


def test_an_unreadable_file_reaches_everything():
    assert "unreadable" in traced({"a.cpp": ""}, {"a.cpp": None}).untraced[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_line_ends_and_encodings_change_nothing(encoding):
    assert not any(traced(FILES, {path: text.replace("\n", "\r\n").encode(encoding) for path, text in FILES.items()}))


def test_native_functions_yaml_names_kernels_and_its_changed_entries_count():
    entries = "- func: fresh.out(Tensor x) -> Tensor\n  dispatch:\n    XPU: {}\n- func: old(Tensor x) -> Tensor\n"
    files = {"yaml/native_functions.yaml": entries.format("odd_name"), "a.cpp": "namespace at::native { void odd_name() { go(1); } }"}  # fmt: skip
    assert names(edited("1", "2", files)) == names(edited("XPU: odd_name", "XPU: x", files)) == {"fresh"}
    assert edited("- func: old", "- [: old", files).untraced == ["yaml/native_functions.yaml does not parse"]


def test_a_newer_pytorch_adds_its_kernels():
    before, after = ({"a.cpp": f"namespace at::native {{ void odd_xpu_out() {{ go({n}); }} }}"} for n in (1, 2))
    assert traced(before, after).untraced
    upstream = [{"func": "fresh.out(Tensor x) -> Tensor", "dispatch": {"CUDA": "odd_out_cuda"}}]
    assert names(traced(before, after, upstream)) == {"fresh"}


def random_library(rng):
    """Helpers of several kinds that each return their own number plus those of the helpers that they call."""
    header, units, calls, used = "#pragma once\n", ["", ""], [], []
    for n in range(12):
        used += (some := rng.sample(calls, min(len(calls), rng.randrange(3))))
        body = " + ".join([f"{1000 + n}", *some])
        text, call = rng.choice([
            (f"inline long h{n}() {{ return {body}; }}", f"h{n}()"),
            (f"template <class T> struct H{n} {{ T operator()() const {{ return {body}; }} }};", f"H{n}<long>()()"),
            (f"#define H{n}() ({body})", f"H{n}()"),
            (f"namespace in {{ inline const long k{n} = {body}; }}", f"in::k{n}"),
            (f"inline long p_{n}_x() {{ return {body}; }}\n#define P{n}(n) p_##n##_x()", f"P{n}({n})"),
            (f"struct S{n} {{ static long get(); }};", f"S{n}::get()"),
            (f"long e{n}();", f"e{n}()"),
        ])  # fmt: skip
        header += text + "\n"
        units[n % 2] += f"long {call} {{ return {body}; }}\n" if call[0] in "Se" else ""
        calls.append(call)
    unused = [call for call in calls if call not in used]
    kernels = {name: " + ".join(["0", *unused[n::4]]) for n, name in enumerate(("tril", "triu", "eye", "roll"))}
    units[0] += "".join(f"namespace at::native {{ long {k}_xpu() {{ return {v}; }} }}\n" for k, v in kernels.items())
    return {"h.h": header, **{f"u{n}.cpp": f'#include "h.h"\n{text}' for n, text in enumerate(units)}}, list(kernels)


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a compiler")
@pytest.mark.parametrize("seed", range(4))
def test_just_the_kernels_whose_compiled_result_changes_are_reached(seed, tmp_path):
    files, kernels = random_library(random.Random(seed))
    for name, text in files.items():  # The program's argument says which number to change.
        for n in range(1000, 1012):
            text = text.replace(f" {n}", f" (CHANGED == {n})").replace(f"({n}", f"((CHANGED == {n})")
        (tmp_path / name).write_text(text)
    prints = "".join(f'if (at::native::{name}_xpu()) puts("{name}");' for name in kernels)
    head = '#include <stdio.h>\n#include <stdlib.h>\n#define CHANGED atoi(getenv("N"))\n'
    (tmp_path / "main.cpp").write_text(f'{head}#include "u0.cpp"\n#include "u1.cpp"\nint main() {{ {prints} }}')
    subprocess.run(["c++", "-std=c++17", "main.cpp"], cwd=tmp_path, check=True)
    for n in map(str, range(1000, 1012)):
        really = set(subprocess.check_output(tmp_path / "a.out", env={"N": n}, text=True).split())
        found = edited(n, "7", files)
        reached = {operator.removeprefix("aten::") for operator in found.chains}
        assert really == reached
