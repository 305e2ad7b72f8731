name: one halt kills commands and marks runs, and only leave removes a run
rules: [H1, H2, D2, D3, O4, T4]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  cargo: [hang]
actors:
  parent:
    - run: cargo
      scope: lab/a
      what: cargo build
    - enrol: reviewer
      scope: lab/b
      what: review
    - enrol: outsider
      scope: shop
    - status: lab
      expect: "backlog: bg-1 cargo build (command); bg-2 review (run)"
    - halt: lab
      expect: 2
    - sleep: 50
    - harvest: parent
      expect: [{what: cargo build, outcome: signalled}]
    - release: parent
      expect: 0
    - halt: lab
      expect: 1
    - stopping: reviewer
      expect: true
    - stopping: outsider
      expect: false
    - stopping: bg-9
      expect: false
    - leave: reviewer
    - leave: reviewer
    - standing: /
      expect: [{what: outsider}]
