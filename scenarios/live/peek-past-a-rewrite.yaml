name: a peek from beyond the end of a rewritten stream starts again, and one from its very end shows nothing
rules: [C4, S6]
window: {polls: 0}
programs:
  script: [{out: "a long first line\n"}, {reopen: out}, {out: "new\n"}, hang]
actors:
  alice:
    - run: script
    - settle
    - {peek: script, start: {out: 18}, expect: {stdout: "new\n", lost: rewritten}}
    - {peek: script, start: {out: 4}, expect: {stdout: "", lost: rewritten}}
