name: a halt with a grace marks a delegated run, and does not wait for it
rules: [D2, H8]
actors:
  parent:
    - enrol: helper
    - halt: /
      grace: {polls: 2, interval_ms: 10}
      expect: 1
    - stopping: helper
      expect: true
    - now:
      expect: 0
