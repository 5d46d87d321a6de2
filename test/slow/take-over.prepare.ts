import "./backup.prepare";
