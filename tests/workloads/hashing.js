// Hot JavaScript that also calls into native code.
function mix(n) {
    let hash = 0;
    for (let i = 0; i < n; i++)
        hash = (hash * 31 + i) | 0;
    return hash;
}

function parseAgain(text) {
    return JSON.parse(text).length;
}

const text = JSON.stringify(Array.from({length: 20000}, (_, i) => i));
let total = 0;
while (process.cpuUsage().user < 900000)
    total += mix(500000) + parseAgain(text);
console.log(process.pid, total !== 1);
