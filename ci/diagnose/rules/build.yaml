# Compilers, linkers, build systems, linters and package resolvers.
- id: compiler-killed
  category: infra
  pattern: |
    fatal error: Killed signal terminated program
    internal compiler error: Killed
    error: unable to execute command: Killed
    fatal error: ld terminated with signal 9
    fatal error C(1060|1076|1002):\s
    cc1(plus)?: out of memory|^virtual memory exhausted|LLVM ERROR: out of memory
  explanation: The compiler ran out of memory, or the system killed it for using too much.
  advice: Lower MAX_JOBS. If the change adds template instantiations to this file, split it.
  examples:
    - "c++: fatal error: Killed signal terminated program cc1plus"
    - "icpx: error: unable to execute command: Killed"
    - "Sort.cpp(9): fatal error C1060: compiler is out of heap space"

- id: linker-out-of-memory
  category: infra
  pattern: 'fatal error LNK1102: |\bld(\.\w+)?: .*(memory exhausted|out of memory)'
  explanation: The linker ran out of memory.
  advice: Link fewer targets at once, or with less debug information.
  examples: ["LINK : fatal error LNK1102: out of memory"]

- id: compiler-crash
  category: crash
  pattern: |
    internal compiler error: (Segmentation fault|Aborted|Illegal instruction|Bus error)
    error: unable to execute command: (Segmentation fault|Aborted)
    IGC: Internal Compiler Error
  explanation: The compiler itself crashed on this source.
  advice: Check whether the compiler was updated, and reduce the source for its maintainers.
  examples:
    - "Norm.cpp:40:1: internal compiler error: Segmentation fault"
    - "IGC: Internal Compiler Error: Segmentation violation"

- id: mlir-pipeline-failed
  category: code
  roles: [wrapper, child]
  vague: true
  pattern: PassManager::run failed|Failures have been detected while processing an MLIR pass pipeline
  explanation: A pass of Triton's compiler failed, and its own message is not in this text.
  advice: Keep the test's standard error, where MLIR prints the error.
  examples: ["RuntimeError: PassManager::run failed"]

- id: mlir-error
  category: code
  pattern: '^loc\(.*\): error: |^error: (failed to legalize|''[\w.]+'' op )'
  explanation: A pass of an MLIR compiler, such as Triton's, rejects the kernel.
  advice: Run the test with MLIR_ENABLE_DUMP=1 to see the kernel before that pass.
  examples: ["loc(\"scan.py\":3:9): error: 'tt.scan' op has no lowering"]

- id: compile-error
  category: code
  pattern: |
    :\d+(:\d+)?: (fatal |internal compiler )?error:\s
    \(\d+(,\d+)?\) ?: (fatal |catastrophic )?error( [A-Z]+\d+| #\d+(-D)?)? ?:\s
    ^error\[E\d+\]: |^(ptxas|nvcc|nvlink)\b.*\b(error|fatal) +:\s
    ^\S*(clang|clang\+\+|icpx|icx|gcc|g\+\+|c\+\+|cc1plus|hipcc)(-\d+)?: error: (unknown|unrecognized|unsupported|invalid|no such file)
  unless: (?i)processing an MLIR pass pipeline|no space left on device|disk quota exceeded|not enough space on the disk|input/output error|cannot allocate memory|read-only file system|C1060|C1076
  explanation: The source does not compile, or does not pass the type checker.
  advice: Fix the first error; later ones often follow from it.
  examples:
    - "src/Pool.cpp:12:9: error: 'stride' was not declared in this scope"
    - "C:\\w\\Resize.cpp(61): error C2065: 'ssize_t': undeclared identifier"
    - "Kernel.cu(88): error: identifier \"lane\" is undefined"
    - "ops/api.py:7: error: Incompatible return value type (got \"int\", expected \"str\")  [return-value]"

- id: link-error
  category: code
  pattern: |
    undefined reference to [`'‘]|multiple definition of [`'‘]|relocation truncated to fit
    \b(ld|ld\.lld|lld|ld\.gold|mold|lld-link): error:\s
    \bld: cannot find -l|error LNK(1120|1169|1181|2001|2005|2019|2038)\b|^Undefined symbols for architecture|: +Unresolved Symbol <
  unless: &machine (?i)no space left on device|disk quota exceeded|not enough space on the disk|input/output error|cannot allocate memory|read-only file system|C1060|C1076
  explanation: The linker lacks a definition, or has two.
  advice: Check that the new source file or library is in the build, and that its symbols are exported.
  examples:
    - "Ops.cpp:(.text+0x1a): undefined reference to `accel::roll(at::Tensor const&)'"
    - "Ops.obj : error LNK2019: unresolved external symbol roll referenced in function main"

- id: lint-error
  category: code
  pattern: |
    ^\S+\.\w+:\d+:(\d+:)? [A-Z]+\d{3,4}:?\s
    ^[A-Z]{1,5}\d{3,4} (\[\*\] )?[A-Z`]
    ^[Ww]ould reformat:? |code should be clang-formatted|Imports are incorrectly sorted
    ^(Error|Warning) \([A-Z_0-9]+\) \S
    ^\S.*\.{5}Failed$|^\S+:\d+: \w+ ==> \w+
  explanation: A linter or a formatter rejects the source.
  advice: Run the same linter locally, and apply its fixes.
  examples:
    - "tools/gen.py:3:1: F401 'os' imported but unused"
    - "would reformat tools/gen.py"
    - "Error (CLANGFORMAT) format"

- id: cmake-error
  category: code
  roles: [build-tool]
  pattern: ^CMake Error( at| in|:)
  unless: (?i)no space left on device|unable to find a build program|No CMAKE_\w+_COMPILER could be found|Could not find (the )?compiler|Couldn't resolve host|Could not resolve host
  explanation: CMake could not configure the build.
  advice: Read the lines under this one, which name the command that failed.
  examples: ["CMake Error at cmake/Kernels.cmake:31 (add_library):"]

- id: build-graph-error
  category: code
  roles: [build-tool]
  pattern: |
    ^ninja: error:\s
    \*\*\* (No rule to make target|missing separator)
  unless: *machine
  explanation: The build files name a source or a target that does not exist.
  advice: Check for a file that was renamed, or that was not committed.
  examples: ["make[2]: *** No rule to make target 'src/Old.cpp', needed by 'ops'.  Stop."]

- id: patch-conflict
  category: code
  pattern: |
    ^CONFLICT \(|error: patch failed:|patch does not apply|^Hunk #\d+ FAILED
  explanation: A patch or a merge no longer applies.
  advice: Rebase it on the current upstream.
  examples: ["error: patch failed: torch/_tensor.py:40"]

- id: dependency-conflict
  category: code
  pattern: |
    ResolutionImpossible|conflicting dependencies|UnsatisfiableError|PackagesNotFoundError
    No solution found when resolving|is not a supported wheel on this platform|^ERROR: Invalid requirement
  explanation: The requirements cannot all be met.
  advice: Loosen the pin that the message names.
  examples: ["ERROR: Cannot install a==1 and b==2 because these package versions have conflicting dependencies."]

- id: no-such-version
  category: code
  pattern: |
    (Could not find a version that satisfies the requirement \S+).*from versions: \d
  signature: $1
  explanation: The package index answered, and none of its releases meets this requirement.
  advice: Check the pin, the index and the version of Python.
  examples: ["ERROR: Could not find a version that satisfies the requirement numpy==9.9 (from versions: 1.26.4)"]

- id: no-distribution
  category: code
  vague: true
  pattern: Could not find a version that satisfies the requirement|No matching distribution found for
  explanation: The package index has no release that meets this requirement.
  advice: Check the pin, the index and the version of Python.
  examples: ["ERROR: No matching distribution found for torch==9.9"]

- id: build-failed
  category: code
  roles: [child]
  vague: true
  pattern: |
    ^ninja: build stopped|\bmake(\[\d+\])?: \*\*\* |ld returned \d+ exit status|linker command failed|\d+ errors? generated
    C\+\+ compile error|Error building extension|Error compiling objects for extension|^FAILED: (\[code=\d+\] )?\S+( \S+\.\w+)* ?$
    subprocess-exited-with-error|Failed (building wheel|to build)|command '.*' failed with exit|PTXAS error|`ptxas` failed
    Error during the build of OpenCL program|The program was built for \d+ devices|(UR_RESULT_ERROR|PI_ERROR|ZE_RESULT_ERROR|CL)_(PROGRAM_BUILD|BUILD_PROGRAM|MODULE_BUILD)_FAILURE
  explanation: A build failed, and the compiler's own message is not in this text.
  advice: Look for the first compiler error in the full log.
  examples:
    - "ninja: build stopped: subcommand failed."
    - "torch._inductor.exc.CppCompileError: C++ compile error"
