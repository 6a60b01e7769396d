# pytest and xdist, ctest and GoogleTest, and last the lines that only call themselves errors.
- id: test-timeout
  category: timeout
  vague: true
  pattern: |
    ^Failed: Timeout [(>]|^\+{5,} Timeout \+{5,}|^Timeout \(\d+:\d\d:\d\d\)!|^Timeout: the test ran past
    \*\*\*Timeout|^Timeout$|^\d+ - \S+ \(Timeout\)
  explanation: The test ran past its time limit.
  advice: Run it alone. The stack shows where it was, which for a GPU is often a wait for an earlier kernel.
  examples:
    - "Failed: Timeout (>600.0s) from pytest-timeout."
    - "1/1 Test #14: test_conv3d .....***Timeout 1500.03 sec"

- id: xdist-worker-crashed
  category: crash
  vague: true
  pattern: |
    worker '?gw\d+'? crashed while running|^failed on setup with "worker '?gw\d+'? crashed|node down: Not properly terminated
  signature: xdist worker crashed
  explanation: The pytest-xdist worker died in this test.
  advice: Run the test without xdist to see its last output.
  examples: ["worker 'gw3' crashed while running 'test_ops.py::test_add'"]

- id: test-setup-error
  category: code
  pattern: |
    fixture '[^']+' not found|Different tests were collected between|import file mismatch|^ERROR: (file or directory )?not found
  explanation: pytest could not collect or set up the test as it is written.
  advice: Check the fixture's or the file's name, and that parameters come in a fixed order.
  examples: ["fixture 'bench_dir' not found"]

- id: native-test-failed
  category: code
  pattern: |
    (:\d+|^unknown file): (Failure|FAILED:|FATAL ERROR:)|^\S+\(\d+\): (fatal )?error: in "|^FAILED: \S+:\d+: 
  explanation: A check in a C++ test failed.
  advice: Run the test's executable alone, with its filter set to this case.
  examples: ["test/pool_test.cpp:42: Failure"]

- id: uncaught-cpp-exception
  category: crash
  pattern: ^what\(\):\s
  explanation: A C++ exception was not caught, which aborts the process.
  advice: The message is the exception's own; look for it in the native source.
  examples: ["what():  vector::_M_range_check"]

- id: test-status
  category: code
  roles: [status, child]
  vague: true
  pattern: \*\*\*(Failed|Not Run)|^Errors while running CTest|^\[ +FAILED +\]|^FAILED \((failures|errors)=|^=* ?\d+ (failed|errors?)\b.* in \d|^\S+::\S+ (FAILED|ERROR)\b
  explanation: A test failed, and no message in its output is known as an error.
  advice: Run it with its output shown (`ctest --output-on-failure`, `pytest -rA`).
  examples: ["7/9 Test #7: test_conv2d_bwd .....***Failed   38.02 sec"]

- id: error-line
  category: code
  roles: [error-line, child]
  vague: true
  pattern: |
    ^(\S+: )?\[?(Error|ERROR|error|fatal|FATAL|Fatal|FAIL|FAILED)\]?[: ]|^E: |^npm (ERR!|error)
  unless: |
    ^(\w+\.)*\w+(Error|Exception): 
  explanation: The output calls this line an error, and no rule knows it.
  advice: A rule of your own can name it.
  examples: ["ERROR: accuracy of 3 models is below the baseline"]

- id: error-sentence
  category: code
  roles: [error-line, child]
  vague: true
  pattern: '^FAILURE: |^An error (occurred|happened)|\blevel=(error|fatal)\b|^\S+ \|\w*ERROR\| '
  explanation: The output calls this line an error, and no rule knows it.
  advice: A rule of your own can name it.
  examples: ["time=12 level=error msg=\"no slot\""]
