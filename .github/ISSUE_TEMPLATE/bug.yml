name: Bug report
description: Something fails, crashes, gives a wrong result or differs from PyCUDA.
labels: [bug]
body:
  - type: textarea
    id: doctor
    attributes:
      label: Output of `cudrive doctor`
      description: Or of `python -m cudrive doctor`. It runs even when cudrive cannot be imported.
      render: text
    validations:
      required: true
  - type: textarea
    id: program
    attributes:
      label: A small program that shows it
      render: python
    validations:
      required: true
  - type: textarea
    id: result
    attributes:
      label: What happened, and what you expected
      description: Include the whole error message.
    validations:
      required: true
  - type: textarea
    id: trace
    attributes:
      label: For a crash or a hang, the end of the trace
      description: Run the program with the environment variable `CUDRIVE_TRACE` set to `1`.
      render: text
