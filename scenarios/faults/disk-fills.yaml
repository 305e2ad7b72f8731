name: output that the disk refuses is reported, even if the command then exits with 0
rules: [S6]
programs:
  build: [{out: "first\n"}, {sleep: 5}, {out: "second\n"}]
faults:
  - {at: write, nth: 2}
actors:
  alice:
    - run: build
      as: verdict
outcomes:
  - verdict: {exit_code: 0, stdout: "first\n", lost: disk_limit}
  - verdict: {outcome: signalled, stdout: "first\n", lost: disk_limit}
