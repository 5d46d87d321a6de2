import "./upgrade.prepare";
