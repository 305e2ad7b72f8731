name: a result has what a descendant writes before it falls idle, and says if one can still write
rules: [S6, H6]
spawner: pipes
window: {polls: 3, interval_ms: 20}
cases:
  - {filter: [{out: "b\n"}], result: {exit_code: 0, stdout: "b\n", lost: null}}
  - {filter: [{child: last}], result: {exit_code: 0, stdout: "c\n", lost: null}}
  - {filter: [{out: "b\n"}, hang], result: {exit_code: 0, stdout: "b\n", lost: still_writing}}
  - {filter: [{sleep: 500}, {out: "b\n"}], result: {exit_code: 0, stdout: "", lost: still_writing}}
programs:
  script: [{child: filter}]
  filter: $filter
  last: [{out: "c\n"}]
actors:
  alice:
    - run: script
      expect: $result
    - now:
      expect: 0
