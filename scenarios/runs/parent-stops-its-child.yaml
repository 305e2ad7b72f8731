name: a run that is delegated just after a halt or a cancel stops with its parent, however that has ended
rules: [D4, D2]
cases:
  - {parent: {drive: lead, model_ms: 50}, how: cancelled}
  - {parent: {drive: lead, model_ms: 10}, how: cancelled}
  - {parent: {drive: lead, model_ms: 10, model_fails: 1}, how: cancelled}
  - {parent: {drive: lead, delegated: false, interruptions: [{at: before_wave, cancel: true}]}, how: cancelled}
  - {parent: {drive: lead, delegated: false, model_ms: 50}, how: done}
  - {parent: {drive: lead}, how: done}
actors:
  lead: [$parent]
  operator: [{sleep: 5}, {halt: /}]
  helper:
    - sleep: 20
    - {drive: review, parent: lead, expect: {how: $how}}
