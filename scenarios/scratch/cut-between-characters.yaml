name: a cut never splits a character
rules: [S4, S5]
window: {polls: 1, interval_ms: 20}
result_limit: 128
cases:
  - {edge: "", stderr: "𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞\n[... 104 bytes left out ...]\n𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞"}
  - {edge: "a", stderr: "a𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞\n[... 104 bytes left out ...]\n𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞a"}
  - {edge: "ab", stderr: "ab𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞\n[... 112 bytes left out ...]\n𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞ab"}
  - {edge: "abc", stderr: "abc𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞\n[... 112 bytes left out ...]\n𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞𝄞abc"}
programs:
  score:
    - err: $edge
    - err: {text: "𝄞", times: 50}
    - err: $edge
actors:
  alice:
    - run: score
      expect: {stderr: $stderr, stdout_path: null, lost: null}
