// The console's script. Pages are rendered on the server; this makes them live.

import { enhance } from "./controls.js";
import { sendFormsInPlace } from "./forms.js";
import { watch } from "./live.js";
import { countAskingTools } from "./picker.js";
import { keepTimesFresh } from "./times.js";

watch(); // first, to remember each live region as the server wrote it
enhance();
countAskingTools(); // after enhance, whose buttons tick tools
keepTimesFresh();
sendFormsInPlace();
