package main

import "github.com/spf13/cobra"

// commands lists every command. To add one, write its constructor in a file of
// its own and name it here. a.sessionCommand gives a command a client; one that
// needs none uses a.command, and finds the servers in a.settings.server.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.addAuthCommand(),
		a.addWatchCommand(),
		a.backupCommand(),
		a.banCommand(),
		a.configCommand(),
		a.createCommand(),
		a.deleteAllCommand(),
		a.deleteCommand(),
		a.delQuotaCommand(),
		a.diffCommand(),
		a.drainCommand(),
		a.dumpCommand(),
		a.exportCommand(),
		a.getACLCommand(),
		a.getAllChildrenNumberCommand(),
		a.getCommand(),
		a.getEphemeralsCommand(),
		a.historyCommand(),
		a.inspectCommand(),
		a.killCommand(),
		a.limitCommand(),
		a.listQuotaCommand(),
		a.loadCommand(),
		a.lsCommand(),
		a.mendCommand(),
		a.reconfigCommand(),
		a.restoreCommand(),
		a.sessionsCommand(),
		a.setACLCommand(),
		a.setCommand(),
		a.setQuotaCommand(),
		a.statCommand(),
		a.statusCommand(),
		a.syncCommand(),
		a.topCommand(),
		a.transferLeaderCommand(),
		a.treeCommand(),
		a.undoCommand(),
		a.versionCommand(),
		a.watchCommand(),
		a.whoAmICommand(),
		a.wordCommand(),
	}
}

// shellCommands lists the commands that make sense only in the shell.
func (a *app) shellCommands() []*cobra.Command {
	return []*cobra.Command{
		a.closeCommand(),
		a.connectCommand(),
		a.printWatchesCommand(),
		a.quitCommand(),
		a.redoCommand(),
		a.removeWatchesCommand(),
	}
}
