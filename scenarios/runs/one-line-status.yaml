name: the status is one line, whatever a description holds
rules: [T4]
actors:
  parent:
    - enrol: helper
      what: "review\r\n  the\tdiff\u2028now"
    - status: main
      expect: "backlog: bg-1 review the diff now (run)"
