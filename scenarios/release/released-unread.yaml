name: a release kills its own run's commands, whose output reaches no one
rules: [R1, O1, O4]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [{out: "token=abc\n"}, hang]
  build: [{sleep: 45}, {out: "built\n"}]
  watcher: [hang]
actors:
  alice:
    - run: server
    - run: build
    - run: watcher
      owner: bob
    - sleep: 100
    - release: alice
      expect: 2
    - release: alice
      expect: 0
    - sleep: 50
    - alive: server
      expect: 0
    - standing: /
      expect: [{what: server}, {what: build}, {what: watcher}]
    - harvest: bob
      expect: []
    - standing: /
      expect: [{what: watcher}]
    - scratch:
      expect: 1
    - harvest: alice
      expect: []
    - alive: watcher
      expect: 1
