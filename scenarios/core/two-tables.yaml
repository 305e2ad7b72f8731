name: the first commands of two tables in one process keep their own output
rules: [S2]
profile: core
window: {polls: 0}
backlogs:
  one: {host: a, pid: 7}
  two: {host: a, pid: 7}
programs:
  first: [{out: "one\n"}, {sleep: 10}]
  second: [{out: "two\n"}, {sleep: 10}]
actors:
  alice:
    - {run: first, backlog: one}
    - sleep: 1
    - {run: second, backlog: two}
    - sleep: 20
    - {harvest: alice, backlog: one, expect: [{stdout: "one\n"}]}
    - {harvest: alice, backlog: two, expect: [{stdout: "two\n"}]}
