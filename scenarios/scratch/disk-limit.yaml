name: a command that passes the disk limit is killed, although nobody calls the table
rules: [S5, S6]
window: {polls: 1, interval_ms: 20}
disk_limit: 1000
programs:
  flood:
    - out: {text: "y\n", times: 300}
    - sleep: 50
    - err: {text: "y\n", times: 300}
    - hang
actors:
  alice:
    - run: flood
      expect: {outcome: backgrounded}
    - sleep: 1100
    - alive: flood
      expect: 0
    - harvest: alice
      expect: [{outcome: signalled, lost: disk_limit}]
