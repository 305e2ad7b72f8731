name: ids count up across commands and runs, and are never reused
rules: [A3]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  quick: []
  server: [hang]
actors:
  alice:
    - run: quick
      expect: {exit_code: 0}
    - enrol: first
      expect: bg-2
    - leave: first
    - run: server
      scope: z
      expect: {handle: bg-3}
    - enrol: second
      scope: a
      expect: bg-4
    - standing: /
      expect:
        - {handle: bg-3, scope: z, what: server, kind: command}
        - {handle: bg-4, scope: a, what: second, kind: run}
