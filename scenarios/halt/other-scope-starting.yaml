name: a halt leaves a command that is starting in another scope alone
rules: [H1, H3, A2]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      scope: shop
      expect: {outcome: backgrounded}
  operator:
    - halt: lab
      expect: 0
finally:
  - alive: server
    expect: 1
