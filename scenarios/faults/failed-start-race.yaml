name: a start that fails while it is halted and released still leaves nothing
rules: [W6, H3, R2]
programs:
  missing: []
faults:
  - {at: spawn}
actors:
  alice:
    - run: missing
      expect: {error: E_TOOL_UNAVAILABLE}
  operator:
    - halt: /
    - release: alice
finally:
  - standing: /
    expect: []
  - scratch:
    expect: 0
