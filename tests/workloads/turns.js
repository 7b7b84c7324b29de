// Two chains of calls that take turns every few microseconds. A function of one is never called
// from the other, and the first chain does three quarters of the work.
// Usage: turns.js SECONDS_OF_CPU
function leftInner(x, rounds) {
  for (let i = 0; i < rounds; i++) x = (Math.imul(x, 31) + i) | 0; // left loop
  return x;
}

function leftMiddle(x) {
  return leftInner(x, 3000) ^ 1; // left middle call
}

function leftOuter(x) {
  return leftMiddle(x) ^ 2; // left outer call
}

const rightInner = (x, rounds) => {
  for (let i = 0; i < rounds; i++) x = (Math.imul(x, 31) + i) | 0; // right loop
  return x;
};

class Right {
  rightMiddle(x) {
    return rightInner(x, 1000) ^ 3; // right middle call
  }
}

function rightOuter(right, x) {
  return right.rightMiddle(x) ^ 4; // right outer call
}

function takeTurns(x) {
  const right = new Right();
  for (let i = 0; i < 200; i++) {
    x = leftOuter(x); // left turn
    x = rightOuter(right, x); // right turn
  }
  return x;
}

const end = process.cpuUsage().user + process.argv.at(-1) * 1e6;
for (let x = 0; process.cpuUsage().user < end; ) x = takeTurns(x);
