name: commands keep their own output across members, tables and processes
rules: [S1, S2]
profile: core
window: {polls: 4, interval_ms: 20}
cases:
  - {table: one, other: {host: a, pid: 7}}
  - {table: two, other: {host: a, pid: 7}}
  - {table: two, other: {host: b, pid: 8}}
backlogs:
  one: {host: a, pid: 7}
  two: $other
programs:
  first: [{out: "one\n"}, {sleep: 10}]
  second: [{out: "two\n"}, {sleep: 45}]
actors:
  alice:
    - run: first
      backlog: one
      expect: {exit_code: 0, stdout: "one\n"}
  bob:
    - sleep: 5
    - run: second
      backlog: $table
      expect: {exit_code: 0, stdout: "two\n"}
