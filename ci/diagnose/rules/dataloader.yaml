# PyTorch's DataLoader, and other pools of workers.
- id: dataloader-shared-memory
  category: infra
  machine: true
  pattern: |
    is killed by signal: Bus error|Unexpected bus error encountered in worker
  signature: DataLoader worker is killed by a bus error
  explanation: A DataLoader worker ran out of shared memory.
  advice: Give the container more of it (`--shm-size` or `--ipc=host`).
  examples: ["RuntimeError: DataLoader worker (pid 871) is killed by signal: Bus error."]

- id: dataloader-worker-killed
  category: infra
  machine: true
  pattern: |
    DataLoader worker \(pid \d+\) is killed by signal: Killed
  explanation: The system killed a DataLoader worker, most often for lack of memory.
  advice: Check `dmesg` on the runner, and run fewer jobs on it at once.
  examples: ["RuntimeError: DataLoader worker (pid 9135) is killed by signal: Killed."]

- id: dataloader-worker-crashed
  category: crash
  pattern: |
    is killed by signal: (Segmentation fault|Aborted|Floating point exception|Illegal instruction)
    Unexpected (segmentation fault|floating-point exception) encountered in worker
  explanation: Native code crashed inside a DataLoader worker.
  advice: Run the test with `num_workers=0` to get a stack.
  examples: ["RuntimeError: DataLoader worker (pid 2871) is killed by signal: Segmentation fault."]

- id: dataloader-worker-gone
  category: infra
  roles: [child]
  vague: true
  pattern: |
    DataLoader worker \(pid.*\) (exited unexpectedly|is killed by signal)|Pin memory thread exited unexpectedly
    A (child )?process (in the process pool was )?terminated abruptly
  explanation: A worker process vanished and gave no reason. Code that fails while the worker starts looks the same.
  advice: Read the test's standard error, where the worker's own traceback goes.
  examples: ["RuntimeError: DataLoader worker (pid(s) 4411, 4412) exited unexpectedly"]

- id: worker-raised
  category: code
  roles: [wrapper, child]
  vague: true
  pattern: |
    ^([\w.]+: )?Caught \w+ in (DataLoader worker process|pin memory thread|replica)
    terminated with the following error|_RemoteTraceback
  explanation: A worker raised an exception, and its own traceback is not in this text.
  advice: Look for `Original Traceback` in the full output.
  examples: ["RuntimeError: Caught RuntimeError in DataLoader worker process 1."]
