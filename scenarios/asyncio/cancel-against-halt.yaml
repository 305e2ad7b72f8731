name: a halt that races a cancelled start leaves nothing behind
rules: [W7, H3]
asyncio: true
programs:
  server: [hang]
actors:
  alice:
    - run: server
      expect: {error: interrupted}
  operator:
    - halt: /
faults:
  - {at: spawn, interrupt: true}
finally:
  - alive: server
    expect: 0
  - standing: /
    expect: []
