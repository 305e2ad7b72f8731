name: a halt's mark stays however often the run asks, and is on that run alone
rules: [D2]
profile: core
actors:
  parent:
    - enrol: first
    - halt: /
      expect: 1
    - enrol: second
    - stopping: first
      expect: true
    - stopping: first
      expect: true
    - stopping: second
      expect: false
