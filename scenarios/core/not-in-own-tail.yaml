name: a command that ends in its last interval is not in its own tail
rules: [T3]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  quick: [{sleep: 5}, {out: "done\n"}]
actors:
  alice:
    - exec: quick
      expect: {background: null}
