# Imports and time limits.
- id: system-library-missing
  category: import
  roles: [not-installed]
  machine: true
  pattern: |
    \blib(ze_\w+|ur_\w+|pi_\w+|sycl\w*|OpenCL|igc|igdgmm|mkl_\w+|iomp5|svml|imf|intlc|irng|tbb\w*|ccl|mpi\w*|pti\w*|umf|cuda|cudart|cudnn\w*|cublas\w*|cufft|curand|cusolver|cusparse\w*|cupti|nccl|nvrtc|nvJitLink|nvidia-\w+|amdhip64|hsa-runtime64|MIOpen|rocblas|hipblas\w*|rccl|drm\w*|numa|gomp|GL|EGL|glib-2\.0|X11|ibverbs|stdc\+\+)\.so[.\d]*(: cannot open shared object file| cannot found)
    version [`'](GLIBC|GLIBCXX|CXXABI)_[\d.]+' not found
    Could not find module '(ze_loader|nvcuda|OpenCL)\.dll'
  explanation: A library of the system, the driver or the GPU toolkit is missing or too old.
  advice: Install it, or source the toolkit's environment before the tests.
  examples:
    - "ImportError: libsycl.so.8: cannot open shared object file: No such file or directory"
    - "ImportError: /lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by libtriton.so)"

- id: symbol-missing
  category: import
  pattern: |
    undefined symbol: |^AttributeError: \S+: undefined symbol|Symbol not found: |The specified procedure could not be found
  explanation: A native library needs a symbol that nothing defines. It was built against another version, or a source is missing from its build.
  advice: Rebuild it against the installed PyTorch. `c++filt` spells the symbol out.
  examples: ["ImportError: accel/_C.so: undefined symbol: _ZN3c103xpu19getCurrentXPUStreamEa"]

- id: library-missing
  category: import
  pattern: |
    cannot open shared object file|error while loading shared libraries|DLL load failed|\[WinError (126|127|182|193|1114)\]|Library not loaded:\s
    Could not find module '.*' \(or one of its dependencies|Could not load this library|invalid ELF header|\.so[.\d]*: file too short|static TLS block
    (exit code|exit status) (-1073741515|3221225781)
  explanation: A native library, or one that it needs, could not be loaded.
  advice: Check that it was built and installed; `ldd` or `dumpbin /dependents` lists what it needs.
  examples: ["OSError: [WinError 126] The specified module could not be found. Error loading \"c10_xpu.dll\""]

- id: dll-missing
  category: import
  pattern: Error loading ".*" or one of its dependencies
  explanation: A DLL, or one that it needs, could not be loaded.
  advice: Activate the toolkit's environment; `dumpbin /dependents` lists what it needs.
  examples: ["Error loading \"c10_xpu.dll\" or one of its dependencies"]

- id: binary-incompatible
  category: import
  pattern: |
    ^ValueError: numpy\.\w+ size changed|^RuntimeError: operator torchvision::\w+ does not exist|module compiled against (API|ABI) version
  explanation: A native module was built for another version of NumPy or PyTorch, and does not load.
  advice: Install releases that were built for each other.
  examples: ["ValueError: numpy.dtype size changed, may indicate binary incompatibility."]

- id: name-missing
  category: import
  pattern: cannot import name\s
  explanation: A module no longer has a name that is imported from it.
  advice: If upstream moved or renamed it, follow it there.
  examples: ["ImportError: cannot import name 'TestFusionEval' from 'test_nn' (/w/test/test_nn.py)"]

- id: module-missing
  category: import
  pattern: No module named |^ModuleNotFoundError\b|No package metadata was found for|Cannot find a working triton installation
  explanation: A module is not installed, or is not on the path.
  advice: Add it to the requirements, or follow it to where it moved.
  examples: ["ModuleNotFoundError: No module named 'onnxscript'"]

- id: import-failed
  category: import
  pattern: |
    ^ImportError(:|$)
  unless: Failed to import test module
  explanation: A module could not be imported.
  advice: Run the import alone in the same environment.
  examples: ["ImportError: attempted relative import with no known parent package"]

- id: time-limit
  category: timeout
  pattern: |
    ^([\w.]+\.)?(TimeoutExpired|TimeoutError|TimeoutException|FunctionTimedOut)\b|^RuntimeError: .*\b[Tt]imed out (after|waiting)
  unless: |
    (: timed out|operation timed out|Connection timed out)$|WinError 10060
  explanation: The code waited for something longer than its own limit.
  advice: Find what it waited for.
  examples: ["subprocess.TimeoutExpired: Command '['python', 'train.py']' timed out after 900 seconds"]

- id: control-flow
  category: code
  vague: true
  pattern: ^(_?queue\.Empty|StopIteration|[\w.]*CancelledError|GeneratorExit|KeyboardInterrupt)$
  explanation: An exception that Python uses for control flow reached the test.
  advice: Find why the queue or the iterator was empty, or who interrupted it.
  examples: [_queue.Empty]
