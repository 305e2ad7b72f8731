name: a halt does not bring back a run that is leaving
rules: [D2, D3]
profile: core
actors:
  parent:
    - enrol: helper
    - sleep: 10
    - leave: helper
  operator:
    - sleep: 10
    - halt: /
      as: reached
finally:
  - standing: /
    expect: []
  - stopping: helper
    expect: false
outcomes:
  - {reached: 0}
  - {reached: 1}
