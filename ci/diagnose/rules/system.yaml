# Disks, memory, tools and signals, on Linux and Windows.
- id: disk-full
  category: infra
  machine: true
  pattern: |
    (?i)no space left on device|disk quota exceeded|not enough space on the disk|\bENOSPC\b|database or disk is full
    You don't have enough free space in|PytorchStreamWriter failed writing file .*: file write failed
  signature: No space left on device
  explanation: A disk of the runner, or its shared memory, is full.
  advice: Clear the runner's caches and temporary folders, and run the job again.
  examples:
    - "OSError: [Errno 28] No space left on device"
    - "OSError: [WinError 112] There is not enough space on the disk"

- id: disk-nearly-full
  category: infra
  pattern: |
    (?i)\b(disk|file ?system) (is|was) full|\b(out of|insufficient|not enough( free)?) disk space
  explanation: A tool says in its own words that a disk has no room.
  advice: Clear the runner's caches and temporary folders, and run the job again.
  examples: ["linker: the output was not written, because the disk is full"]

- id: disk-fault
  category: infra
  machine: true
  unless: "^RuntimeError: input/output error"  # of a graph or an operator; the system writes a capital
  pattern: |
    (?i)input/output error|stale (NFS )?file handle|structure needs cleaning|transport endpoint is not connected:|I/O device error|\bEIO:
  explanation: A disk or a network file system of the runner failed.
  advice: Take the runner out of service and check its storage.
  examples: ["OSError: [Errno 116] Stale file handle: '/cache/w.pt'"]

- id: read-only-disk
  category: infra
  pattern: (?i)read-only file system
  explanation: A write went to a read-only file system. A failing disk is remounted so, but the path may be wrong too.
  advice: Check the path, and then the runner's mounts.
  examples: ["OSError: [Errno 30] Read-only file system: '/cache'"]

- id: host-out-of-memory
  category: infra
  roles: [host-memory]
  pattern: |
    (?i)cannot allocate memory|DefaultCPUAllocator: (can't allocate|not enough) memory|std::bad_alloc|bad allocation
    ^([\w.]+\._Array)?MemoryError\b|(UR_RESULT_ERROR|ZE_RESULT_ERROR|PI_ERROR|CL)_OUT_OF_HOST_MEMORY
    Out of memory: Kill(ed)? process|oom-kill|OOMKilled|oom_kill event
  unless: static TLS block|bad allocation \w
  explanation: The host ran out of memory. A busy runner does this, and so does a change that allocates more.
  advice: Run the test again on an idle runner. If it repeats, compare its memory use with the base.
  examples:
    - "RuntimeError: [enforce fail at alloc_cpu.cpp:127] err == 0. DefaultCPUAllocator: can't allocate memory"
    - "Out of memory: Killed process 4410 (python) total-vm:9000kB"
    - MemoryError

- id: windows-paging-file
  category: infra
  pattern: The paging file is too small|Couldn't open shared (file mapping|event)|Insufficient system resources exist|Not enough memory resources are available
  explanation: Windows could not commit more memory; each process that loads PyTorch's libraries reserves much of it.
  advice: Enlarge the paging file, or use fewer workers.
  examples: ["OSError: [WinError 1455] The paging file is too small for this operation to complete."]

- id: process-limit
  category: infra
  pattern: |
    (?i)too many open files|can't start new thread|fork: (retry: )?Resource temporarily unavailable|received 0 items of ancdata
    Thread creation failed|pthread_create failed|BlockingIOError: \[Errno 11\]|unable to (open|allocate) shared memory|unable to mmap \d+ bytes
  explanation: The process reached a limit on files, threads or shared memory. The limit may be low, or the code may leak.
  advice: Check `ulimit -a` and /dev/shm on the runner, and look for what is not closed.
  examples: ["OSError: [Errno 24] Too many open files"]

- id: ninja-missing
  category: infra
  roles: [not-installed]
  machine: true
  pattern: Ninja is required to load C\+\+ extensions|unable to find a build program corresponding to
  explanation: PyTorch builds C++ extensions with ninja, which is not on the PATH.
  advice: Install ninja in the test environment.
  examples: ["RuntimeError: Ninja is required to load C++ extensions"]

- id: compiler-missing
  category: infra
  roles: [not-installed]
  machine: true
  pattern: |
    Failed to find (C|C\+\+) compiler|No working C\+\+ compiler found|Compiler: \S+ is not found|InvalidCxxCompiler
    No CMAKE_\w+_COMPILER could be found|Could not find (the )?compiler (specified|set) in|Microsoft Visual C\+\+ [\d.]+ or greater is required
    (CUDA|ROCM|SYCL)_HOME environment variable is not set|Command '\['where', 'cl'\]' returned non-zero|Unable to find vcvarsall
  explanation: A compiler that is needed at run time is not installed, or its environment is not active.
  advice: Install it, or source its environment (setvars, vcvars) before the tests.
  examples:
    - "RuntimeError: Failed to find C compiler. Please specify via CC environment variable."
    - "OSError: CUDA_HOME environment variable is not set. Please set it to your CUDA install root."

- id: toolkit-missing
  category: infra
  pattern: \b(SYCL|CUDA|ROCm|HIP|oneAPI) (runtime|toolkit|SDK) (is |was )?not (de(te)?cted|found|installed)
  explanation: The GPU's toolkit is not installed, or its environment is not active.
  advice: Install it, or source its environment before the tests.
  examples: ["OSError: The oneAPI toolkit was not found"]

- id: tool-missing
  category: infra
  roles: [not-installed]
  machine: true
  pattern: |
    (?:^|: |No such file or directory: '|command '|^The term '|^'|exec: "|executable file: )(ninja|cmake|ctest|make|gcc|g\+\+|cc|c\+\+|clang|clang\+\+|icpx|icx|dpcpp|nvcc|ptxas|hipcc|cl|ld|ocloc|git|git-lfs|docker|conda|mamba|python3?|pip3?|uv|ccache|sccache|xpu-smi|sycl-ls|clinfo|nvidia-smi|rocm-smi|amd-smi|rocminfo|numactl|mpirun|mpiexec|lspci|curl|wget|unzip|zip|tar|jq|gh|sudo|bash|pwsh|node|ffmpeg|patchelf|gdb|ldconfig|openssl|rsync)(?:\.exe)?(?:: (?:command )?not found|'$|' is not recognized as|' failed: No such file|": executable file not found|\. Please verify)
  unless: ^(KeyError|ValueError)
  signature: "$1 is not installed"
  explanation: A tool that the runner should have is not on the PATH.
  advice: Install it, or activate the environment that provides it.
  examples:
    - "FileNotFoundError: [Errno 2] No such file or directory: 'icpx'"
    - "run.sh: line 4: xpu-smi: command not found"
    - "'cmake' is not recognized as an internal or external command,"

- id: command-missing
  unless: '^Runner check failed: '
  category: code
  pattern: |
    : command not found|^\S*sh: \d+: \S+: not found|is not recognized as (an internal|the name of|a name of)
  explanation: A script runs a command that does not exist. It is no tool that runners are known to need, so it may be a typo.
  advice: Correct the script. If the runner should have this tool, add a rule that says so.
  examples: ["run.sh: line 4: pyhton: command not found"]

- id: script-error
  category: code
  pattern: |
    line \d+: (syntax error|unexpected EOF|.*: (unbound variable|bad substitution|No such file or directory|Permission denied))|: error: (unrecognized arguments|the following arguments are required|argument )|can't open file '
  explanation: A script or its command line is wrong.
  advice: Correct the line that the message names.
  examples: ["run.sh: line 9: SUITE: unbound variable", "pytest: error: unrecognized arguments: --shard"]

- id: workspace-locked
  category: infra
  machine: true
  pattern: |
    File was unable to be removed|\b(EBUSY|EACCES|EPERM): .*, (unlink|rmdir|scandir|rename|lstat)
    Could not install packages due to an \w+: \[(WinError (5|32)|Errno 13)\]|Unable to create '.*\.lock': File exists
    error LNK1168|detected dubious ownership in repository
  explanation: Files that an earlier job left are locked, or belong to another user.
  advice: End leftover processes on the runner and clean its workspace.
  examples: ["File was unable to be removed Error: EBUSY: resource busy or locked, unlink 'C:\\w\\c10.dll'"]

- id: package-manager-locked
  category: infra
  machine: true
  pattern: Could not get lock /var/|Unable to acquire the dpkg frontend lock|dpkg was interrupted
  explanation: Another process holds the system's package manager, often an unattended upgrade.
  advice: Turn unattended upgrades off on runners.
  examples: ["E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 2210"]

- id: build-cache-failed
  category: infra
  machine: true
  pattern: |
    ^sccache: error: (Server startup failed|failed to (get stats|connect)|Timed out waiting for server)
  explanation: The compiler cache's server did not start or answer.
  advice: Restart it on the runner, and check that it reaches its storage.
  examples: ["sccache: error: Server startup failed: cache storage failed to read"]

- id: windows-file-in-use
  category: infra
  vague: true
  pattern: The process cannot access the file .*(being used by|has locked)|\[WinError 32\]
  explanation: Windows does not let an open file be removed. A scanner may hold it, or the code may not have closed it.
  advice: If it repeats, close the file before it is removed.
  examples: ["PermissionError: [WinError 32] The process cannot access the file because it is being used by another process"]

- id: native-crash
  category: crash
  pattern: |
    Fatal Python error: (Segmentation fault|Bus error|Illegal instruction|Floating[ -]point exception)
    Windows fatal exception: |exception: (access violation|stack overflow)|SEH exception with code
    double free or corruption|(free|malloc|realloc|munmap_chunk)\(\): (invalid|corrupted|double|unaligned|unsorted|mismatching)
    corrupted (size vs\. prev_size|double-linked list)|stack smashing detected|buffer overflow detected|pure virtual method called
    ERROR: AddressSanitizer: |Caught signal \d+ \(|^(\S+: )?\S+:\d+: .*Assertion [`'].*' failed\.|^LLVM ERROR: 
  unless: |
    block: \[|global id: \[
  explanation: Native code crashed the process.
  advice: Run the test alone under a debugger. The stack shows where Python was, and the fault may be in earlier asynchronous work.
  examples:
    - "Fatal Python error: Segmentation fault"
    - "Windows fatal exception: access violation"
    - "free(): invalid pointer"

- id: killed
  category: infra
  roles: [killed]
  vague: true
  pattern: |
    ^Killed$|\d+ Killed( |$)|(with|by|signal|Signals\.) ?SIGKILL|(exit code|exit status|exitcode *:) (137|-9)\b|Signal 9 \(SIGKILL\)|Subprocess killed
  explanation: The process was killed from outside, most often by the kernel for lack of memory.
  advice: Check `dmesg` on the runner. If it repeats, compare the memory use with the base.
  examples:
    - "run.sh: line 3: 88120 Killed                  python run.py"
    - "Process died with SIGKILL (signal 9)"

- id: fatal-signal
  category: crash
  vague: true
  pattern: |
    (with|by|signal|Signals\.) ?SIG(SEGV|ABRT|BUS|ILL|FPE|TRAP|IOT|SYS)\b|Signal \d+ \(SIG(SEGV|ABRT|BUS|ILL|FPE)\)|^Process died with
    (^|\d )(Segmentation fault|Aborted|Illegal instruction|Bus error|Floating point exception)( +\(core dumped\)|$|  )
    CRASHED with signal \d+|Fatal Python error: |terminate called |^Abort was called at|\*\*\*Exception: |Subprocess aborted|^(SEGFAULT|ILLEGAL|NUMERICAL)$|\((SEGFAULT|ILLEGAL)\)$
    (exit code|exit status|exitcode *:|exited with code) (132|134|135|136|139|-4|-6|-7|-8|-11|-10737\d{5}|32212\d{5}|0x[cC]0000\w{3})\b
  explanation: The process died of a signal or a Windows exception.
  advice: Run the test alone with `python -X faulthandler`, and read its standard error.
  examples:
    - "subprocess.CalledProcessError: Command '['python']' died with <Signals.SIGSEGV: 11>."
    - "run.sh: line 2: 31877 Segmentation fault      (core dumped) python run.py"
    - "Process completed with exit code -1073741819."

- id: crash-handler
  category: crash
  vague: true
  pattern: |
    ^Stack dump:$|^PLEASE submit a bug report to .* crash backtrace|^#\d+ +0x[0-9a-f]+ (in )?(__restore_rt|(__GI_)?abort|SignalHandler)\b
  explanation: A handler of fatal signals printed the stack of a process as it died.
  advice: The first frames below the handler's own show where it died.
  examples: ["#1 0x00005601aa10cdd4 SignalHandler(int) Signals.cpp:0:0"]
