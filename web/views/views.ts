/** The views, in the order of their tabs. The first that applies is where the page opens. */
import { criticalPathView } from "./critical_path";
import { diffView } from "./diff";
import { flameView } from "./flame";
import { heapView, leaksView } from "./heap";
import { locksView } from "./locks";
import { longestView } from "./longest";
import { loopsView } from "./loops";
import { memoryView } from "./memory";
import { regionsView } from "./regions";
import { sharingView } from "./sharing";
import { sourceView } from "./source";
import { summaryView } from "./summary";
import { bottomUpView, topDownView } from "./tables";
import { threadsView } from "./threads";
import { timelineView } from "./timeline";
import { uarchView } from "./uarch";
import type { View } from "./view";
import { waitsView } from "./waits";

export const views: View[] = [
  diffView,
  summaryView,
  flameView,
  bottomUpView,
  topDownView,
  timelineView,
  sourceView,
  threadsView,
  waitsView,
  locksView,
  criticalPathView,
  longestView,
  regionsView,
  memoryView,
  sharingView,
  heapView,
  leaksView,
  uarchView,
  loopsView,
];
