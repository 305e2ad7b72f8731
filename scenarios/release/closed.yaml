name: close leaves no process or file, and nothing starts afterwards
rules: [R5, D2, D3]
window: {polls: 1, interval_ms: 20}
programs:
  server: [{on_term: ignore}, hang]
actors:
  alice:
    - run: server
    - enrol: helper
    - close
    - alive: server
      expect: 0
    - scratch:
      expect: 0
    - run: server
      expect: {error: E_STORAGE_FATAL}
    - enrol: late
      expect: {error: E_STORAGE_FATAL}
    - calls: spawn
      expect: 1
    - harvest: alice
      expect: []
    - standing: /
      expect: [{what: helper, kind: run}]
    - stopping: helper
      expect: true
    - leave: helper
    - close
    - standing: /
      expect: []
