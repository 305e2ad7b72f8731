name: a halt marks a run exactly when it counts it
rules: [D1, D2, H1]
profile: core
actors:
  parent:
    - enrol: helper
      scope: lab/helper
  operator:
    - halt: lab
      as: reached
finally:
  - stopping: helper
    as: stopping
outcomes:
  - {reached: 0, stopping: false}
  - {reached: 1, stopping: true}
