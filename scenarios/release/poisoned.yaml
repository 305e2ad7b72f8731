name: a poisoned table refuses every call but release and close
rules: [R3, A4]
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
  watcher: [hang]
actors:
  alice:
    - run: server
    - run: watcher
      owner: bob
    - enrol: helper
    - poison
    - {run: server, expect: &fatal {error: E_STORAGE_FATAL}}
    - {harvest: alice, expect: *fatal}
    - {halt: /, expect: *fatal}
    - {standing: /, expect: *fatal}
    - {processes: null, expect: *fatal}
    - {enrol: second, expect: *fatal}
    - {stopping: helper, expect: *fatal}
    - {leave: helper, expect: *fatal}
    - {stop: bg-1, expect: *fatal}
    - {wait: bg-1, expect: *fatal}
    - {peek: bg-1, expect: *fatal}
    - release: alice
      expect: 1
    - settle
    - alive: server
      expect: 0
    - close
    - alive: watcher
      expect: 0
    - scratch:
      expect: 0
