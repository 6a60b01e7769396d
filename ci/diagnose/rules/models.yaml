# The statuses of PyTorch's model benchmarks, as their reader words them.
- id: model-out-of-memory
  category: infra
  pattern: '^(eager_(1st|2nd)_run_)?OOM: the model '
  explanation: The model did not fit on the device. Another job on it does this, and so does a change that allocates more.
  advice: Run the model again on an idle device. If it repeats and the base passes, the change is at fault.
  examples: ["OOM: the model ran out of memory when compiled"]

- id: model-not-loaded
  category: infra
  pattern: '^model_fail_to_load: the model '
  explanation: The model could not be built or fetched, or says that it does not support this mode.
  advice: Its traceback is in the benchmark's console log.
  examples: ["model_fail_to_load: the model could not be loaded"]

- id: model-left-no-result
  category: infra
  machine: true
  pattern: '^infra_error: the model '
  explanation: The benchmark's runner found no row for this model.
  advice: Run the model again, and read the benchmark's console log.
  examples: ["infra_error: the model left no result"]

- id: model-timeout
  category: timeout
  pattern: '^timeout: the model '
  explanation: The model ran past the benchmark's time limit.
  advice: Run it alone with `--only`, and see whether it compiles slowly or hangs.
  examples: ["timeout: the model ran past its time limit"]
