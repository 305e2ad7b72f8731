name: a result that is collected after its last writer has gone is whole
rules: [S6]
spawner: pipes
window: {polls: 0}
programs:
  script: [{out: "a\n"}, {child: filter}]
  filter: [{sleep: 500}, {out: "b\n"}]
actors:
  alice:
    - run: script
    - sleep: 500
    - harvest: alice
      as: rows
outcomes:
  - rows: [{stdout: "a\n", lost: still_writing}]
  - rows: [{stdout: "a\nb\n", lost: still_writing}]
  - rows: [{stdout: "a\nb\n", lost: null}]
