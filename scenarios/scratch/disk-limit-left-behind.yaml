name: the disk limit also stops a daemon that writes to a deleted file
rules: [S5, H6]
window: {polls: 1, interval_ms: 20}
disk_limit: 1000
programs:
  launcher: [{child: flood}]
  flood: [{sleep: 50}, {out: {text: "y\n", times: 600}}, hang]
actors:
  alice:
    - run: launcher
      expect: {exit_code: 0, lost: null}
    - sleep: 1100
    - alive: flood
      expect: 0
