// Small functions with one caller each, so that most samples land in a prologue or an epilogue.
// Run it with --no-turbo-inlining.
function third(n) {
    return (n * 31) | 0;
}

function second(n) {
    return (third(n) + third(n + 1)) | 0;
}

function first(n) {
    return (second(n) ^ second(n + 2)) | 0;
}

function drive() {
    let sum = 0;
    for (let i = 0; i < 1000000; i++) sum = first(sum & 0xffff);
    return sum;
}

while (process.cpuUsage().user < 500000) drive();
console.log(process.pid);
